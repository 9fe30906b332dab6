"""The pages of `copasg view`. They only connect Gradio's controls to what the other packages draw and compute."""
