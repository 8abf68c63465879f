"""What is measured of pixels and regions."""
