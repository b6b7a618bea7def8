"""Authorises model requests with the login that the host has for a cloud."""
