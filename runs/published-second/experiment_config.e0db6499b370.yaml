imported: true
settings:
  conversation: gallery
model:
  price:
    input: 0.4
    output: 1.2
choices: {}
package_version: 1.0.0
git_commit: 1bc8995ba6af231e43755e76f07d26f4a6934edc-dirty
