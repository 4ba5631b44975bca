"""The signal tools: filters, resampling, order tracking, spectra, their lines, and flaws.

They know no machine. The methods are written with them, and so can a user's own be.
"""
