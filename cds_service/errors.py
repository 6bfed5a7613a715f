class UserError(Exception):
    """Something the user can put right. The command line prints the message, with no traceback."""

    exit_code = 2
