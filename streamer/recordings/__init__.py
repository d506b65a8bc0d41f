"""A folder of recordings as the web app sees it: its files, their pictures, and playing them."""
