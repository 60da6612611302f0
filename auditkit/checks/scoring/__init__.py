"""Does the score mean what it seems to?"""
