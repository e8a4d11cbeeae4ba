"""Models in which users hear from other users."""
