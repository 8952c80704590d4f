"""A small depth-camera simulator: generated rooms, a ray caster and a sensor model."""
