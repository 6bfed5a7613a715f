"""A small EHR on loopback, with invented patients. Only `onco-cds demo` and the tests load it."""
