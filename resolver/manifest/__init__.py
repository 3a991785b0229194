"""From the text of configs, harnesses and skills to frozen values that know their file and line."""
