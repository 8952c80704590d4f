"""Split a scene into objects, and box and follow them."""
