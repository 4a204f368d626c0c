"""The `default` recipe: markers and survival from the age, volumes, location, shape and scans."""
