"""`filmroom serve`: the supervisor, and the web server and worker that it keeps running."""
