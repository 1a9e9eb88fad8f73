"""What any process needs: cores, memory, logs, metrics and files."""
