"""Facts hidden in a long text: how much of its window can a model really use?"""
