"""The passes that serve every target."""
