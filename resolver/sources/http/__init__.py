"""The one HTTP client and its guards."""
