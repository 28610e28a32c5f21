"""Every useful family of a discrete table with few columns, however many parents it has."""
