"""Video: watches each door's camera, and makes one attempt of each person who comes."""
