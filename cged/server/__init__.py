"""The local HTTP server: the editor page, the JSON API and LanguageTool's protocol."""
