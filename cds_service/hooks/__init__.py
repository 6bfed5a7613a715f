"""The CDS Hooks service: discovery, hook calls and feedback."""
