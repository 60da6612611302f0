"""Did the test rows, or something of them, reach training?"""
