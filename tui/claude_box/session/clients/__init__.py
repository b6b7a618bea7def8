"""The supervisor's side of the control socket: it carries out what clients ask for."""
