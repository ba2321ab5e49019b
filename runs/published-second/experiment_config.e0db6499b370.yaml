imported: true
settings:
  conversation: gallery
model:
  price:
    input: 0.4
    output: 1.2
choices: {}
package_version: 1.0.0
git_commit: 79d9a8e6fbdb467a10d5dd60737092bf5e9c514c
