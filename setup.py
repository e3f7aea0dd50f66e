"""Maps folders to packages; all metadata is in pyproject.toml. Beam's --setup_file ships this."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["dvc_tf*", "beam_jobs*"]), "dvc_tf.configs", "dvc_tf.serving"],
    package_dir={"dvc_tf.configs": "configs", "dvc_tf.serving": "serving"},
    package_data={
        "": ["py.typed", "**/*.yaml", "*.html", "*.css", "*.js", "*.txt", "*.config", "*Dockerfile"]
    },
)
