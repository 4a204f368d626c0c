"""One module a command, named after it. Each defines `command`, and imports heavy packages inside it."""
