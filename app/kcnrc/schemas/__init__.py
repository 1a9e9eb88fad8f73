"""What goes in and out of the service, for the API and its client alike. Imports no numerical library."""
