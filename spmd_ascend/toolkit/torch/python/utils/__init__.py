"""What a build uses."""
