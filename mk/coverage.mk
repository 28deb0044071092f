# Line coverage of src/.
