"""What a forecast shows to people: its verdict in words, its charts, and the page that holds both."""
