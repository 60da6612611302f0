"""Does an input give the target away?"""
