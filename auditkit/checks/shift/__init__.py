"""Will the score last?"""
