"""Graph layers and the networks made of them."""
