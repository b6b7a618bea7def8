"""What runs in a box, behind one interface."""
