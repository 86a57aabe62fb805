"""What each guest is worth (the profiler), what it is paid (the token manager), and the record of payments."""
