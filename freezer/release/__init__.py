"""What is published: archives, the bill of materials, licences, and the workflow that makes them."""
