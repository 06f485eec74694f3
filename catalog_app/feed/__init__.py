"""Follows Dataplex's metadata change feeds, so that a change shows in seconds."""
