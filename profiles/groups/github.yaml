# git over https and ssh, the API, and the hosts that serve archives, releases and LFS objects.
- github.com
- github.com:22
- ssh.github.com:443
- api.github.com
- codeload.github.com
- raw.githubusercontent.com
- objects.githubusercontent.com
- release-assets.githubusercontent.com
- github-cloud.githubusercontent.com
