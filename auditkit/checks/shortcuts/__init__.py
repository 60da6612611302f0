"""Does the score rest on something other than what the model should see?"""
