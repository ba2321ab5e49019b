"""The BEAM memory benchmark (Tavakoli et al., 2025): does reading everything beat remembering some?"""
