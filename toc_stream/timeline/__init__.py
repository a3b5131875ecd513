"""Interprets a LogHistory: what began, ended or changed in a service log, and when. Only imported for one."""
