"""The local server: OpenAI's audio routes, poses, live captions and a page."""
