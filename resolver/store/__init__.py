"""The user's content-addressed store. Everything in it may be deleted, damaged or forged without harm."""
