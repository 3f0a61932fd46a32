"""What `check` does on the host: races between blocks and between streams, bounds in GM, and all the wording."""
