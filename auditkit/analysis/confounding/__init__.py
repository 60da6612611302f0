"""What a confounder, such as the site, has to do with a score."""
