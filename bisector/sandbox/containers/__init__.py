"""The Docker sandbox. Imported only by jobs that name an image, since the SDK is slow to load."""
