# Empty: it only makes setup.py compile this module.
