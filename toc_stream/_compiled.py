"""Names the extension file that holds all compiled modules, so that tools which import every file work."""
