"""`lanewise build`: from a project's folder to the bundles in its packages."""
