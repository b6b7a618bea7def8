"""From a box's specification to a running box: one interface, three engines."""
