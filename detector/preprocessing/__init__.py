"""From the bytes of an image or sound file to a row that the model takes."""
