"""The web app. It calls the library and holds no analysis of its own."""
