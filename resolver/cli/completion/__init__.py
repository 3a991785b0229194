"""Shell completion scripts. They are written from the real parsers, and run no sendlock when Tab is pressed."""
