"""Reading the files of tracking programs into the Dataset that a recording has."""
