"""The four provider APIs: reading their histories, and writing requests that they accept."""
