"""Sphinx settings."""

import skcompose

project, release = "skcompose", skcompose.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, default_role, myst_heading_anchors = "furo", "literal", 3
exclude_patterns = ["_build"]
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,TransformerMixin,ClassifierMixin,tuple",
    "exclude-members": "get_metadata_routing,set_output,set_score_request,set_fit_request,set_partial_fit_request,"
    "start,end,speaker",
}
